/* library_search.h: the loader's search for one library. Only loader.c uses it. */
#pragma once

#include "tool/target/loader/loader.h"
#include "tool/target/loader/system_files.h"

struct loader {
    struct arena *arena;
    const struct target_machine *target;
    struct load load;
    struct ld_cache cache;
    text_list default_folders, subfolders;
    struct loaded *itself;
    size_t effort;        // in bytes of the paths and lists gone through
    bool profile_applies; // it lists the libraries for this kind of loader
};

// The search for one name.
struct library_search {
    const char *name;
    const struct loaded *needed_by;
    struct loaded *found;
    const struct message *rejected;
    bool fatal, may_be_there;
    loaded_list *copies; // if set, the search goes on to its end, and lists all that it finds
    struct library_source source; // that is being tried
};

struct loaded *loaded_new(struct loader *loader, const struct elf_binary *binary,
                          struct load_path place);

void library_try_file(struct loader *loader, struct library_search *search, struct load_path place);

// It pays no heed to what is loaded already.
void library_search_run(struct loader *loader, struct library_search *search);
