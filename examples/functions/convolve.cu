// Convolves an image with a square filter. The image has a border of SIDE - 1 more rows and columns
// than the output.
//
// A block has BLOCK_X by BLOCK_Y threads, each of which makes TILE_X by TILE_Y pixels. With SHARED
// the block first loads its part of the image into shared memory, and with UNROLL the loop over the
// filter's rows is unrolled.

#define SIDE 9
#define PART_X (BLOCK_X * TILE_X + SIDE - 1)
#define PART_Y (BLOCK_Y * TILE_Y + SIDE - 1)

extern "C" __global__ void __launch_bounds__(BLOCK_X * BLOCK_Y)
convolve(float *__restrict__ out, const float *__restrict__ image, const float *__restrict__ filter,
         int height, int width) {
    const int left = blockIdx.x * BLOCK_X * TILE_X, top = blockIdx.y * BLOCK_Y * TILE_Y;
    const int stride = width + SIDE - 1, last_x = stride - 1, last_y = height + SIDE - 2;
#if SHARED
    __shared__ float part[PART_Y][PART_X];
    for (int y = threadIdx.y; y < PART_Y; y += BLOCK_Y)
        for (int x = threadIdx.x; x < PART_X; x += BLOCK_X)
            part[y][x] = image[min(top + y, last_y) * stride + min(left + x, last_x)];
    __syncthreads();
#define PIXEL(y, x) part[y][x]
#else
#define PIXEL(y, x) image[min(top + (y), last_y) * stride + min(left + (x), last_x)]
#endif

    // A thread's rows are neighbours, so that they share loads, and its columns a block apart.
    float sums[TILE_Y][TILE_X] = {};
    constexpr int rows_at_once = UNROLL ? SIDE : 1;
#pragma unroll rows_at_once
    for (int i = 0; i < SIDE; i++)
#pragma unroll
        for (int j = 0; j < SIDE; j++) {
            const float weight = filter[i * SIDE + j];
#pragma unroll
            for (int y = 0; y < TILE_Y; y++)
#pragma unroll
                for (int x = 0; x < TILE_X; x++)
                    sums[y][x] += weight * PIXEL(threadIdx.y * TILE_Y + y + i, threadIdx.x + x * BLOCK_X + j);
        }

#pragma unroll
    for (int y = 0; y < TILE_Y; y++)
#pragma unroll
        for (int x = 0; x < TILE_X; x++) {
            const int row = top + threadIdx.y * TILE_Y + y, column = left + threadIdx.x + x * BLOCK_X;
            if (row < height && column < width) out[row * width + column] = sums[y][x];
        }
}
