typedef struct {
    int port;
#ifdef COUNTS
    long sent, received;
#endif
    const char *peer;
} Channel;

struct handle {
    const char *name;
#ifdef COUNTS
    long uses; // only its library makes one, so that is free to add this
#endif
};

int peer_initial(const Channel *channel);
Channel *open_channel(void);
struct handle *open_handle(void);
int handle_initial(struct handle *handle);
int port_at(const Channel *channel, const int *index);
