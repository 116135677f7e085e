// A library that has been ported to C++. One function has lost its C linkage on the way.
#include <cmath>

extern "C" double geo_radians(double degrees)
{
    return degrees * M_PI / 180;
}

#ifdef AS_RELEASED
extern "C"
#endif
double geo_distance(double from, double to) // FAULT
{
    return 6371 * std::fabs(geo_radians(to - from));
}
