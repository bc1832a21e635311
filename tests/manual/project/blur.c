/* Prints a result, and the time that it took. */
#include <stdio.h>
#include <time.h>

int main(void) {
    clock_t start = clock();
    volatile unsigned sum = 0;
    for (int tile = 0; tile < 1 << 20; tile += TILE)
        for (int i = tile; i < tile + TILE; i++)
            sum += i;
    printf("sum: %u\ntime: %f ms\n", sum, 1e3 * (clock() - start + 1) / CLOCKS_PER_SEC);
}
