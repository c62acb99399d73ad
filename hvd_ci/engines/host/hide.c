/* Preloaded into a compile where no mount namespace can be had: the C library then finds nothing at
 * or under the paths of hidden.h. Every argument of these functions fits a register. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const paths[] = {
#include "hidden.h"
    NULL};

/* "/a/b/../c" is "/a/c". A path that passes through a hidden one is hidden too. */
static int hidden(const char *path) {
  char plain[4096];
  size_t end = 0;
  if (!path || *path != '/' || strlen(path) >= sizeof plain) return 0;
  for (size_t length; *(path += strspn(path, "/")); path += length) {
    length = strcspn(path, "/");
    if (length == 2 && !strncmp(path, "..", 2)) {
      while (end && plain[--end] != '/') {}
    } else if (length > 1 || *path != '.') {
      plain[end++] = '/';
      memcpy(plain + end, path, length);
      plain[end += length] = 0;
      for (const char *const *each = paths; *each; each++)
        if (!strcmp(*each, plain)) return 1;
    }
  }
  return 0;
}

/* From glibc 2.33, __xstat and its like are there only under their old versions. */
static void *next(const char *name) {
  const char *versions[] = {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17"};
  void *found = dlsym(RTLD_NEXT, name);
  for (int at = 0; !found && at < 3; at++) found = dlvsym(RTLD_NEXT, name, versions[at]);
  return found;
}

#define HIDE(name, path, failure)                                             \
  long hiding_##name(long, long, long, long, long) __asm__(#name);            \
  long hiding_##name(long a, long b, long c, long d, long e) {                \
    static long (*real)(long, ...);                                           \
    if (hidden((const char *)path)) return errno = ENOENT, failure;           \
    if (!real) real = next(#name);                                            \
    return real(a, b, c, d, e);                                               \
  }
#define HIDE_BOTH(name, path, failure) HIDE(name, path, failure) HIDE(name##64, path, failure)

HIDE_BOTH(open, a, -1) HIDE_BOTH(openat, b, -1) HIDE_BOTH(fopen, a, 0)
HIDE(__open_2, a, -1) HIDE(__open64_2, a, -1) HIDE(__openat_2, b, -1) HIDE(__openat64_2, b, -1)
HIDE_BOTH(stat, a, -1) HIDE_BOTH(lstat, a, -1) HIDE_BOTH(fstatat, b, -1) HIDE(statx, b, -1)
HIDE_BOTH(__xstat, b, -1) HIDE_BOTH(__lxstat, b, -1) HIDE_BOTH(__fxstatat, c, -1)
HIDE(access, a, -1) HIDE(eaccess, a, -1) HIDE(euidaccess, a, -1) HIDE(faccessat, b, -1)
HIDE(opendir, a, 0) HIDE(chdir, a, -1) HIDE(execv, a, -1) HIDE(execve, a, -1)

static int hidden_in(DIR *folder, const char *name) {
  char link[32], path[4096 + 256];
  snprintf(link, sizeof link, "/proc/self/fd/%d", dirfd(folder));
  int before = errno, length = readlink(link, path, 4096 - 1);
  errno = before;
  if (length < 0) return 0;
  snprintf(path + length, sizeof path - length, "/%s", name);
  return hidden(path);
}

#define SKIP(name, kind)                                                      \
  struct kind *name(DIR *folder) {                                            \
    static struct kind *(*real)(DIR *);                                       \
    struct kind *entry;                                                       \
    if (!real) real = next(#name);                                            \
    while ((entry = real(folder)) && hidden_in(folder, entry->d_name)) {}     \
    return entry;                                                             \
  }

SKIP(readdir, dirent) SKIP(readdir64, dirent64)
