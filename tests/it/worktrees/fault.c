/* Preloaded into a hub and its gits. It counts their changes to the disk, and at one of them
   kills the hub or fails the call. The test and all these processes share the file $FAULT_PLAN. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum fault { NONE, KILL, FAIL_ONCE, FILL_DISK };
enum call { DELETES, RENAMES, NEEDS_ROOM };

static struct { int fault, at, count, hub; } *plan;

__attribute__((constructor)) static void load(int argc, char **argv) {
    const char *name = getenv("FAULT_PLAN");
    int file = name ? syscall(SYS_openat, AT_FDCWD, name, O_RDWR) : -1;
    if (file < 0) return;
    plan = mmap(NULL, sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (argc > 2 && !strcmp(argv[1], "hub") && !strcmp(argv[2], "serve")) plan->hub = getpid();
}

static int fails(enum call call, const char *path) {
    if (!plan || plan->fault == NONE) return 0;
    if (strstr(path, "/journal.db") || strstr(path, "/hub.") || !strcmp(path, "/dev/null")) return 0;
    if (call == DELETES && plan->fault != KILL) return 0;
    int count = __atomic_add_fetch(&plan->count, 1, __ATOMIC_SEQ_CST);
    if (plan->fault == KILL) {
        if (count == plan->at && plan->hub > 0) kill(plan->hub, SIGKILL);
        return 0;
    }
    if (count != plan->at && !(plan->fault == FILL_DISK && count > plan->at && call == NEEDS_ROOM)) return 0;
    errno = ENOSPC;
    return 1;
}

static int fails_on(int file) {
    struct stat found;
    char link[32], path[4096] = "";
    if (!plan || plan->fault == NONE || fstat(file, &found) || !S_ISREG(found.st_mode)) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && fails(NEEDS_ROOM, path);
}

#define REAL(name) ((typeof(&name))dlsym(RTLD_NEXT, #name))
#define WRAP(type, name, test, parameters, ...) \
    type name parameters { return test ? -1 : REAL(name)(__VA_ARGS__); }

WRAP(ssize_t, write, fails_on(f), (int f, const void *bytes, size_t n), f, bytes, n)
WRAP(int, fsync, fails_on(f), (int f), f)
WRAP(int, mkdir, access(p, F_OK) && fails(NEEDS_ROOM, p), (const char *p, mode_t mode), p, mode)
WRAP(int, symlink, fails(NEEDS_ROOM, p), (const char *to, const char *p), to, p)
WRAP(int, link, fails(NEEDS_ROOM, p), (const char *old, const char *p), old, p)
WRAP(int, linkat, fails(NEEDS_ROOM, p), (int a, const char *old, int b, const char *p, int how), a, old, b, p, how)
WRAP(int, rename, fails(RENAMES, p), (const char *old, const char *p), old, p)
WRAP(int, unlink, fails(DELETES, p), (const char *p), p)
WRAP(int, rmdir, fails(DELETES, p), (const char *p), p)

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return flags & O_CREAT && fails(NEEDS_ROOM, path) ? -1 : REAL(open64)(path, flags, mode);
}
