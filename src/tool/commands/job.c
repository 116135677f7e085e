#include "tool/commands/cli/trial_options.h"
#include "tool/trial/observation.h"
#include "tool/trial/slurm/node.h"

#include <stdlib.h>

extern const struct command command_job;

static bool set_tag(struct arena *arena, void *target, const char *value, struct error *err)
{
    char *end;
    *(uint64_t *)target = strtoull(value, &end, 10);
    return (*value && !*end) || error_set(err, "a whole number");
}

static int job_main(struct arena *arena, int argc, char **argv)
{
    struct trial_options trial = {0};
    struct try_request request = {0};
    const char *stem = NULL;
    bool has_details = false;
    const struct command_option options[] = {
        {"stem", 0, "PATH", "the start of the names of the job's files", set_text, &stem},
        {"tag", 0, "N", "the try's number", set_tag, &request.tag},
        {"folder", 0, "DIR", "run it in DIR", set_text, &request.folder},
        {"core-prefix", 0, "PATH", "keep a crash's core there", set_text, &request.core_prefix},
        {"observe", 0, NULL, "list what it runs", set_flag, &request.observe},
        {"details", 0, NULL, "with version strings and variables", set_flag, &has_details},
        {"env-values", 0, NULL, "with the values of variables", set_flag, &request.observe_values},
        {"full", 0, NULL, "add locals, registers and mappings", set_flag,
         &trial.settings.examine.full},
        TRIAL_OPTIONS(&trial),
    };
    int first = command_parse(&command_job, arena, options, COUNT(options), argc, argv);
    if (first == argc || !stem)
        command_usage_error(&command_job, "this is for the batch jobs of --slurm");
    if (has_details)
        observers_add_details();
    request.command = (const char *const *)argv + first;
    return node_run(arena, &trial.settings, &request, stem);
}

const struct command command_job = {
    .name = "job",
    .operands = "-- COMMAND...",
    .description = "Runs one try on a node of a cluster. The batch jobs of --slurm call it; it is\n"
                   "not for use by hand, and may change.\n",
    .failure_status = EXIT_OWN_FAILURE,
    .wraps_command = true,
    .main = job_main,
};
