#include "engine/base/text.h"
#include "tool/commands/drop_ins/drop_in.h"
#include "tool/support/say.h"

int main(int argc, char **argv)
{
    const struct command *drop_in = argc ? drop_in_named(path_base_name(argv[0])) : NULL;
    if (drop_in)
        return command_start(drop_in, argc, argv);
    say("start this program through a link named addr2line or llvm-symbolizer");
    return EXIT_BAD_INPUT;
}
