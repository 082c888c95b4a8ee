/* host.c: links neither gort nor C++. It opens the two plugins that its arguments name, and closes them while their
 * goroutines are still at work. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void* checked(void* result) {
    if (result == NULL) {
        fprintf(stderr, "%s\n", dlerror());
        exit(1);
    }
    return result;
}

/* pipes[0] leads through the first plugin to pipes[1], and through the second to pipes[2]. */
static int pipes[3][2];

/* On a thread that is older than gort's thread-locals, and that ends after the dlclose. */
static void* use_plugins(void* paths) {
    void* plugins[2];
    for (int index = 0; index < 2; ++index) {
        plugins[index] = checked(dlopen(((char**)paths)[index], RTLD_NOW | RTLD_LOCAL));
        ((void (*)(int, int))checked(dlsym(plugins[index], "start_relay")))(pipes[index][0], pipes[index + 1][1]);
    }
    for (int index = 0; index < 2; ++index) {
        printf("sees %d\n", ((int (*)(void))checked(dlsym(plugins[index], "count_goroutines")))());
        dlclose(plugins[index]);
    }
    return NULL;
}

int main(int argc, char** argv) {
    if (argc != 3 || pipe(pipes[0]) != 0 || pipe(pipes[1]) != 0 || pipe(pipes[2]) != 0) return 2;
    pthread_t thread;
    if (pthread_create(&thread, NULL, use_plugins, argv + 1) != 0 || pthread_join(thread, NULL) != 0) return 2;
    char byte = 0;
    if (write(pipes[0][1], "*", 1) != 1 || read(pipes[2][0], &byte, 1) != 1) return 2;
    printf("relayed %c\n", byte);
    return 0;
}
