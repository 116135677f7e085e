#include "tool/target/symbols/debuginfod.h"

#include "engine/base/text.h"
#include "engine/base/writer.h"
#include "tool/support/features.h"
#include "tool/support/package.h"
#include "tool/support/progress.h"
#include "tool/support/say.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

// libdebuginfod brings some thirty libraries with it, so it is loaded only when it is needed.
#define LIBRARY_FUNCTION(handle, name) ((__typeof__(name) *)dlsym(handle, #name))

struct download {
    const char *what, *module;
    bool announced;
    struct progress progress;
};

static struct {
    pthread_mutex_t lock;
    bool given_up; // the library is missing, or the servers cannot be reached
    debuginfod_client *client;
    __typeof__(debuginfod_find_debuginfo) *find_debug_info, *find_file;
    struct download request;
} library = {.lock = PTHREAD_MUTEX_INITIALIZER};

static const char *server_urls(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    return urls && urls[strspn(urls, " ")] ? urls : NULL;
}

// The servers of distributions, which a login script often names without the user's knowing.
static bool is_public_server(const char *url, size_t size)
{
    static const char *const domains[] = {
        "debian.net",   "ubuntu.com",    "fedoraproject.org", "centos.org",
        "opensuse.org", "archlinux.org", "artixlinux.org",    "cachyos.org",
        "altlinux.org", "voidlinux.org", "alpinelinux.org",   "gentoo.org",
        "nixos.org",    "kde.org",       "elfutils.org",      "systemtap.org",
    };
    const char *end = url + size, *scheme = memmem(url, size, "://", 3);
    const char *host = scheme ? scheme + 3 : url;
    end = memchr(host, '/', (size_t)(end - host)) ?: end;
    const char *at_sign = memrchr(host, '@', (size_t)(end - host));
    host = at_sign ? at_sign + 1 : host;
    end = memchr(host, ':', (size_t)(end - host)) ?: end;
    for (size_t i = 0; i < COUNT(domains); i++) {
        size_t length = strlen(domains[i]);
        if ((size_t)(end - host) > length && *(end - length - 1) == '.' &&
            strncasecmp(end - length, domains[i], length) == 0)
            return true;
    }
    return false;
}

// Another machine's file is not in the package database, and is judged by where it lay.
static bool may_be_distributions(const char *path)
{
    static const char *const folders[] = {"/usr/lib", "/usr/bin/", "/usr/sbin/", "/lib",
                                          "/bin/",    "/sbin/",    NULL};
    SCRATCH_ARENA(scratch);
    struct package package;
    return text_starts_with_any(path, folders) &&
           (!package_owning(&scratch, NULL, path, &package) || package.is_distributions);
}

const char *debuginfod_servers_for(struct arena *arena, const char *urls, const char *module_path)
{
    struct writer own = writer_to_arena(arena);
    bool has_public = false;
    for (const char *url = urls; *(url += strspn(url, " \t\n"));) {
        size_t size = strcspn(url, " \t\n");
        if (is_public_server(url, size))
            has_public = true;
        else
            writer_printf(&own, "%s%.*s", own.length ? " " : "", (int)size, url);
        url += size;
    }
    return !has_public || may_be_distributions(module_path) ? urls : writer_text(&own);
}

// Names the servers without any user name or password that their URLs hold.
static void write_servers(struct writer *out)
{
    const char *separator = "";
    for (const char *url = server_urls(); url && *(url += strspn(url, " ")); separator = ", ") {
        const char *end = url + strcspn(url, " ");
        const char *at_sign = memrchr(url, '@', (size_t)(end - url));
        const char *start = at_sign ? at_sign + 1 : url;
        writer_printf(out, "%s%.*s", separator, (int)(end - start), start);
        url = end;
    }
}

// The library calls this only for what its cache cannot answer.
static int show_progress(debuginfod_client *client, long done, long total)
{
    struct download *request = &library.request;
    if (!request->announced) {
        char buffer[256];
        struct writer servers = writer_to_buffer(buffer, sizeof buffer);
        write_servers(&servers);
        say("asking %s for the %s of %s (DEBUGINFOD_URLS is set)", writer_text(&servers),
            request->what, request->module);
        request->announced = true;
    }
    if (total > 0)
        progress_show(&request->progress, "downloading the %s of %s: %.1f of %.1f MiB",
                      request->what, request->module, (double)done / (1 << 20),
                      (double)total / (1 << 20));
    else
        progress_show(&request->progress, "waiting for the %s of %s", request->what,
                      request->module);
    return 0;
}

static bool load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (!handle)
        return false;
    __auto_type begin = LIBRARY_FUNCTION(handle, debuginfod_begin);
    __auto_type set_progress = LIBRARY_FUNCTION(handle, debuginfod_set_progressfn);
    library.find_debug_info = LIBRARY_FUNCTION(handle, debuginfod_find_debuginfo);
    library.find_file = LIBRARY_FUNCTION(handle, debuginfod_find_executable);
    if (begin && set_progress && library.find_debug_info && library.find_file)
        library.client = begin();
    if (library.client)
        set_progress(library.client, show_progress);
    return library.client != NULL;
}

static void report_failure(int code)
{
    const struct download *request = &library.request;
    library.given_up = code == ECONNREFUSED || code == EHOSTUNREACH || code == ETIME;
    if (library.given_up)
        say("cannot reach the debuginfod server (%s); going on without it", strerror(code));
    else if (code != ENOENT)
        say("debuginfod gave no %s for %s: %s", request->what, request->module, strerror(code));
}

static const char *fetch(struct arena *arena, bool debug_info, struct bytes build_id,
                         const char *module_path)
{
    if (!library.client && !load_library()) {
        say("DEBUGINFOD_URLS is set, but libdebuginfod cannot be loaded (%s)",
            build_is_static() ? "inquest-static loads no library; use inquest"
                              : "on Debian: apt install libdebuginfod1");
        library.given_up = true;
        return NULL;
    }
    library.request = (struct download){
        .what = debug_info ? "debug info" : "file",
        .module = module_path ? path_base_name(module_path) : "a module",
    };
    char *cached = NULL;
    __auto_type find = debug_info ? library.find_debug_info : library.find_file;
    int result = find(library.client, build_id.data, (int)build_id.size, &cached);
    progress_clear(&library.request.progress);
    if (result < 0) {
        report_failure(-result);
        return NULL;
    }
    close(result);
    const char *path = cached ? arena_strdup(arena, cached) : NULL;
    free(cached);
    return path;
}

const char *debuginfod_fetch(struct arena *arena, bool debug_info, struct bytes build_id,
                             const char *module_path)
{
    enum { BUILD_ID_LIMIT = 64 };
    if (build_id.size == 0 || build_id.size > BUILD_ID_LIMIT)
        return NULL;
    pthread_mutex_lock(&library.lock);
    SCRATCH_ARENA(scratch);
    const char *all = library.given_up ? NULL : server_urls(), *path = NULL;
    const char *chosen = all ? debuginfod_servers_for(&scratch, all, module_path) : "";
    if (chosen == all) {
        path = fetch(arena, debug_info, build_id, module_path);
    } else if (*chosen && (all = arena_strdup(&scratch, all)) &&
               setenv("DEBUGINFOD_URLS", chosen, true) ==
                   0) { // which is all that the library reads
        path = fetch(arena, debug_info, build_id, module_path);
        setenv("DEBUGINFOD_URLS", all, true);
    }
    pthread_mutex_unlock(&library.lock);
    return path;
}
