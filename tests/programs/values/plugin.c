// Loaded by shop.cc, so its thread-locals are made on first use.
__thread int plugin_calls = 5;
int plugin_version = 3;

void plugin_start(void)
{
    plugin_calls += 2;
}
