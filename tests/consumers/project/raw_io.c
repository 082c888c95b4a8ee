/* raw_io.c: C code that knows nothing of gort, and is compiled with the flags that gort hands out. */
#include <errno.h>
#include <sys/socket.h>

/* Blocks in the kernel. Returns the byte, or minus errno. */
int receive_byte(int socket) {
    unsigned char byte = 0;
    return recv(socket, &byte, 1, 0) == 1 ? byte : -errno;
}
