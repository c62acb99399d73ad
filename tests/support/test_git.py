import pytest

from hvd_ci.support import git


@pytest.mark.parametrize(
    ("remote", "page"),
    [
        ("git@example.com:team/a.git", "https://example.com/team/a"),
        ("ssh://git@example.com:2222/team/sub/a.b/", "https://example.com/team/sub/a.b"),
        ("https://me:p@ss@example.com:8443/team/a", "https://example.com:8443/team/a"),
        ("https://example.com/team/a?token=secret", ""),
        ("/home/me/a.git", ""),
        ("old.copies/a", ""),
    ],
)
def test_the_page_of_origin_has_no_login_and_no_local_path(tmp_path, remote, page):
    assert git.origin_page(tmp_path) == ""
    git.run(tmp_path, "init", "-q")
    git.run(tmp_path, "remote", "add", "origin", remote)
    assert git.origin_page(tmp_path) == page
