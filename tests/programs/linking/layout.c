// -DLIBRARY, or the program. Either may have -DCOUNTS.
#include "layout.h"

#include <string.h>

void copy_peer(const Channel *channel, const char **out);

#ifdef LIBRARY
int peer_initial(const Channel *channel)
{
    return channel->peer[0];
}
int handle_initial(struct handle *handle)
{
    return handle->name[0];
}
int port_at(const Channel *channel, const int *index)
{
    return channel[*index].port;
}
void copy_peer(const Channel *channel, const char **out)
{
    *out = channel->peer;
}

Channel *open_channel(void)
{
    static Channel channels[2] = {{.port = 1, .peer = "south"}};
    return channels;
}

struct handle *open_handle(void)
{
    static struct handle handle;
    return &handle;
}

#else
int main(int argc, char **argv)
{
    Channel channels[2] = {{.port = 9000, .peer = "north"}};
    if (strcmp(argv[1], "given") == 0)
        return peer_initial(channels) + 1;
    if (strcmp(argv[1], "returned") == 0) {
        Channel *opened = open_channel();
        return opened->peer[0];
    }
    if (strcmp(argv[1], "bystander") == 0)
        copy_peer(channels, NULL);
    if (strcmp(argv[1], "longer") == 0)
        return handle_initial(open_handle()) + 1;
    return port_at(channels, NULL) + 1;
}
#endif
