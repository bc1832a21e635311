// A 9x9 filter over an image. A thread computes TILE_X x TILE_Y pixels, a block's width apart.
constexpr int TAPS = 9;
constexpr int WIDTH = BLOCK_X * TILE_X, HEIGHT = BLOCK_Y * TILE_Y;
constexpr int HALO_WIDTH = WIDTH + TAPS - 1, HALO_HEIGHT = HEIGHT + TAPS - 1;
// Padding puts the rows that one warp reads in different banks.
constexpr int PITCH = HALO_WIDTH + (PAD ? ((BLOCK_X - HALO_WIDTH) % 32 + 32) % 32 : 0);

__device__ float read(const float* at) { return READ_ONLY ? __ldg(at) : __ldca(at); }

extern "C" __global__ void kernel(
    const float* image, const float* filter, const float*, float* out, int width, int height) {
  const int left = blockIdx.x * WIDTH, top = blockIdx.y * HEIGHT, stride = width + TAPS - 1;
  // The last blocks read past the image, into the rest of its buffer.
  const float* corner = image + top * stride + left;
#if SHARED
  __shared__ float tile[HALO_HEIGHT][PITCH];
  for (int y = threadIdx.y; y < HALO_HEIGHT; y += BLOCK_Y)
    for (int x = threadIdx.x; x < HALO_WIDTH; x += BLOCK_X) tile[y][x] = read(corner + y * stride + x);
  __syncthreads();
#endif
  float sums[TILE_Y][TILE_X] = {};
#pragma unroll 1
  for (int dx = 0; dx < TAPS; dx++) {
#pragma unroll
    for (int dy = 0; dy < TAPS; dy++) {
      const float weight = __ldg(filter + dy * TAPS + dx);
#pragma unroll
      for (int j = 0; j < TILE_Y; j++)
#pragma unroll
        for (int i = 0; i < TILE_X; i++) {
          const int y = threadIdx.y * TILE_Y + j + dy, x = threadIdx.x + i * BLOCK_X + dx;
#if SHARED
          sums[j][i] += weight * tile[y][x];
#else
          sums[j][i] += weight * read(corner + y * stride + x);
#endif
        }
    }
  }
#pragma unroll
  for (int j = 0; j < TILE_Y; j++)
#pragma unroll
    for (int i = 0; i < TILE_X; i++) {
      const int y = top + threadIdx.y * TILE_Y + j, x = left + threadIdx.x + i * BLOCK_X;
      if (y < height && x < width) out[y * width + x] = sums[j][i];
    }
}
