// An array that is scanned one member at a time.
#include <stdio.h>

#include "../workload.h"

struct reading {
    long heat;
    long pressure;
    long wind;
    int humidity;
    int station;
};

enum { READINGS = 300000 };

#ifndef ADVISED
#define AT(index, member) readings[index].member
#else
#define AT(index, member) readings.member[index]
#define COLUMN(member) .member = calloc(READINGS, sizeof *readings.member)
#endif

int main(int argc, char **argv) {
#ifndef ADVISED
    struct reading *readings = calloc(READINGS, sizeof *readings);
#else
    struct reading_columns readings = {COLUMN(heat), COLUMN(pressure), COLUMN(wind), COLUMN(humidity), COLUMN(station)};
#endif
    long sum = 0;
    for (long round = scaled(argc, argv, 100); round > 0; round--) {
        for (int i = 0; i < READINGS; i++) sum += AT(i, heat) += i;
        for (int i = 0; i < READINGS; i++) sum += AT(i, pressure) ^= round;
        for (int i = 0; i < READINGS; i++) sum += AT(i, wind) -= 2;
        for (int i = 0; i < READINGS; i++) sum += AT(i, humidity)++;
        for (int i = 0; i < READINGS; i++) sum += AT(i, station)--;
    }
    printf("%ld\n", sum);
}
