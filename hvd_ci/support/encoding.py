"""Windows and its shells save text as UTF-16 or UTF-32, with or without a mark."""

import codecs


def wide_encoding(content: bytes) -> str | None:
    head = content[:4096]
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    # With no mark, UTF-16 shows by its zeros: in most of every other byte, and hardly elsewhere.
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) > 0.35 * len(head) and min(even, odd) < 0.02 * len(head):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None
