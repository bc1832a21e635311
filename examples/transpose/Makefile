OUT = .
TILE = 1
OPT = -O2

$(OUT)/transpose: transpose.c
	$(CC) $(OPT) -DTILE=$(TILE) transpose.c -o $@
