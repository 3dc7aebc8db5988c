/* Preloaded into a server, it holds up one connection in twenty for STALL_MS. */
#define _GNU_SOURCE
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int accept4(int socket, __SOCKADDR_ARG address, socklen_t *length, int flags) {
    int accepted = syscall(SYS_accept4, socket, address.__sockaddr__, length, flags);
    static unsigned count;
    if (++count % 20 == 0) usleep(1000 * atoi(getenv("STALL_MS")));
    return accepted;
}

int accept(int socket, __SOCKADDR_ARG address, socklen_t *length) { return accept4(socket, address, length, 0); }
