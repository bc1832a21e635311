#include <stdint.h>

enum { CAPACITY = 8192 };

/* The same seeded inputs for every loop. Each uses a few arrays, which stay in the L1 cache. */
struct data {
    int n; /* 2000, which the compiler cannot see */
    _Alignas(64) union {
        uint8_t u8[CAPACITY];
        int32_t i32[CAPACITY];
        float f32[CAPACITY];
        double f64[CAPACITY];
    } out;
    _Alignas(64) uint8_t u8[2][CAPACITY];
    _Alignas(64) int16_t i16[2][CAPACITY];
    _Alignas(64) int32_t i32[2][CAPACITY]; /* from 0 to 1023 */
    _Alignas(64) float f32[2][CAPACITY];   /* from -1 to 1 */
    _Alignas(64) double f64[2][CAPACITY];
};

void run(struct data *d);
