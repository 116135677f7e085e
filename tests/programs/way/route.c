#include <stdio.h>

double geo_distance(double from, double to);

int main(void)
{
    printf("%.0f km\n", geo_distance(48.9, 52.5));
}
