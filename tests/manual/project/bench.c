#include <stdio.h>

#include "filter.h"

int main(int count, char **words) {
    static int values[4096];
    if (count != 2 || fscanf(fopen(words[1], "r"), "%d", values) != 1) return 1;
    filter(values, 4096);
    printf("%d\n", values[0]);
}
