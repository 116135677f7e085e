// usage: embed ASSEMBLY [ARGUMENT]...
// Runs an assembly in a runtime that is a library.
void mono_config_parse(const char *file);
void *mono_jit_init(const char *file);
void *mono_domain_assembly_open(void *domain, const char *file);
int mono_jit_exec(void *domain, void *assembly, int argc, char **argv);

int main(int argc, char **argv)
{
    mono_config_parse(0);
    void *domain = mono_jit_init(argv[1]);
    return mono_jit_exec(domain, mono_domain_assembly_open(domain, argv[1]), argc - 1, argv + 1);
}
