void filter(int *values, int count);
