#include "tool/commands/cli/command.h"
#include "tool/support/option_words.h"
#include "tool/trial/slurm/node.h"

extern const struct command command_job;

static int job_main(struct arena *arena, int argc, char **argv)
{
    struct batch_order order = {0};
    order.request.command =
        option_words_load(arena, &batch_order_shape, (const char *const *)argv + 1, &order);
    if (order.request.command && *order.request.command && order.stem)
        return node_run(arena, &order);
    command_parse_options(&command_job, arena, NULL, argc, argv); // for --help
    command_usage_error(&command_job, "this is for the batch jobs of --slurm");
}

const struct command command_job = {
    .name = "job",
    .operands = "-- COMMAND...",
    .description = "Runs one try on a node of a cluster. The batch jobs of --slurm call it; it is\n"
                   "not for use by hand, and may change.\n",
    .failure_status = EXIT_OWN_FAILURE,
    .wraps_command = true,
    .options = (const struct command_option[]){{0}},
    .main = job_main,
};
