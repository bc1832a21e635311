/* Transposes a matrix in square tiles, and writes a checksum of the result to a file.
 *
 * Usage: transpose FILE
 */
#include <stdio.h>

enum { N = 1024, REPEATS = 8 };

static unsigned in[N][N], out[N][N];

/* This is right only if TILE divides N. */
static void transpose(void) {
    for (int top = 0; top + TILE <= N; top += TILE)
        for (int left = 0; left + TILE <= N; left += TILE)
            for (int row = top; row < top + TILE; row++)
                for (int column = left; column < left + TILE; column++)
                    out[row][column] = in[column][row];
}

int main(int argc, char **argv) {
    FILE *file = argc == 2 ? fopen(argv[1], "w") : NULL;
    if (!file) {
        fprintf(stderr, "usage: %s FILE\n", argv[0]);
        return 2;
    }
    for (int row = 0; row < N; row++)
        for (int column = 0; column < N; column++)
            in[row][column] = row * N + column;

    /* Through a volatile pointer, the compiler cannot merge the repeats. */
    void (*volatile kernel)(void) = transpose;
    for (int repeat = 0; repeat < REPEATS; repeat++)
        kernel();

    unsigned checksum = 0;
    for (int row = 0; row < N; row++)
        for (int column = 0; column < N; column++)
            checksum = checksum * 31 + out[row][column];
    fprintf(file, "%u\n", checksum);
    return fclose(file) != 0;
}
