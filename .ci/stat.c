/* glibc before 2.33 has no `stat` to link to, so Zig adds its own. Those set a private errno, and their callers
 * then cannot tell a missing file from a fault. On x86_64 and ppc64le the kernel's struct is glibc's. */
long syscall(long number, ...);

#ifdef __x86_64__
enum { FSTAT = 5, NEWFSTATAT = 262 };
#else
enum { FSTAT = 108, NEWFSTATAT = 291 };
#endif
enum { AT_FDCWD = -100, AT_SYMLINK_NOFOLLOW = 0x100 };

#define DEFINE(size) \
  int fstatat##size(int at, const char *path, void *out, int flags) { return syscall(NEWFSTATAT, at, path, out, flags); } \
  int stat##size(const char *path, void *out) { return fstatat##size(AT_FDCWD, path, out, 0); } \
  int lstat##size(const char *path, void *out) { return fstatat##size(AT_FDCWD, path, out, AT_SYMLINK_NOFOLLOW); } \
  int fstat##size(int file, void *out) { return syscall(FSTAT, file, out); }

DEFINE()
DEFINE(64)
