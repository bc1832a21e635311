// out[N][M] = the sum over k of a[k][M] * b[k][N], in single precision. The tiles divide the sizes.
template <int WIDTH>
struct alignas(4 * WIDTH) Vector { float at[WIDTH]; };

// One side of the product: a tile of TILE values, shared among THREADS threads.
template <int TILE, int THREADS, int WIDTH, bool STRIDED, bool SHARED>
struct Side {
  using V = Vector<WIDTH>;
  static constexpr int ROW = TILE / WIDTH, EACH = ROW / THREADS, ROOM = SHARED ? BK * ROW : 1;

  __device__ static int place(int thread, int i) { return STRIDED ? thread + i * THREADS : thread * EACH + i; }

  __device__ static void stage(V* tile, const V* from, int stride) {
    if (!SHARED) return;
    for (int i = threadIdx.y * THREADS_M + threadIdx.x; i < ROOM; i += THREADS_M * THREADS_N)
      tile[i] = from[i / ROW * stride + i % ROW];
  }

  __device__ static void read(V* to, const V* tile, const V* from, int stride, int k, int thread) {
#pragma unroll
    for (int i = 0; i < EACH; i++)
      to[i] = SHARED ? tile[k * ROW + place(thread, i)] : from[k * stride + place(thread, i)];
  }
};

using A = Side<BM, THREADS_M, VECTOR_M, STRIDED_M, SHARED_A>;
using B = Side<BN, THREADS_N, VECTOR_N, STRIDED_N, SHARED_B>;

extern "C" __global__ __launch_bounds__(THREADS_M * THREADS_N) void kernel(
    const A::V* __restrict__ a, const B::V* __restrict__ b, const float*, A::V* out, int M, int N, int K) {
  __shared__ A::V a_tile[A::ROOM];
  __shared__ B::V b_tile[B::ROOM];
  const int a_stride = M / VECTOR_M, b_stride = N / VECTOR_N;
  a += blockIdx.x * A::ROW;
  b += blockIdx.y * B::ROW;
  A::V sums[BN / THREADS_N][A::EACH] = {};
  for (int done = 0; done < K; done += BK, a += BK * a_stride, b += BK * b_stride) {
    A::stage(a_tile, a, a_stride);
    B::stage(b_tile, b, b_stride);
    if (SHARED_A || SHARED_B) __syncthreads();
#pragma unroll 2
    for (int k = 0; k < BK; k++) {
      A::V left[A::EACH];
      B::V right[B::EACH];
      A::read(left, a_tile, a, a_stride, k, threadIdx.x);
      B::read(right, b_tile, b, b_stride, k, threadIdx.y);
#pragma unroll
      for (int n = 0; n < BN / THREADS_N; n++)
#pragma unroll
        for (int m = 0; m < BM / THREADS_M; m++)
          sums[n][m / VECTOR_M].at[m % VECTOR_M] +=
              left[m / VECTOR_M].at[m % VECTOR_M] * right[n / VECTOR_N].at[n % VECTOR_N];
    }
    if (SHARED_A || SHARED_B) __syncthreads();
  }
#pragma unroll
  for (int n = 0; n < BN / THREADS_N; n++) {
    const int row = blockIdx.y * BN + B::place(threadIdx.y, n / VECTOR_N) * VECTOR_N + n % VECTOR_N;
#pragma unroll
    for (int m = 0; m < A::EACH; m++)
      out[row * a_stride + blockIdx.x * A::ROW + A::place(threadIdx.x, m)] = sums[n][m];
  }
}
