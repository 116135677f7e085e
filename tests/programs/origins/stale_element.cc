// A pointer to an element is kept while its vector grows.
#include <cstdio>
#include <vector>

struct Track {
    const char *title;
    int *plays;
};

static int counters[64];

__attribute__((noinline)) void add(std::vector<Track> &tracks, int number)
{
    tracks.push_back({"untitled", &counters[number]}); // origin
}

__attribute__((noinline)) int play(Track *track)
{
    return ++*track->plays;
}

int main()
{
    std::vector<Track> tracks;
    add(tracks, 0);
    add(tracks, 1);
    Track *favourite = &tracks[0];
    play(favourite);
    add(tracks, 2);
    std::printf("%d\n", play(favourite));
}
