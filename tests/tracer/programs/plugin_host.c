/* Runs the `main` of a shared library that it loads with RTLD_LOCAL, as Python loads mpi4py. It links no MPI. */
#include <dlfcn.h>

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
    return plugin ? ((int (*)(int, char **))dlsym(plugin, "main"))(argc - 1, argv + 1) : 1;
}
