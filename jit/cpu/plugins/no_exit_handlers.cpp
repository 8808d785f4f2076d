// Plugins are linked with --wrap=__cxa_atexit, so LLVM's globals are never destroyed: a compile may
// still be running at exit, and a static destructor of the application may start one.
extern "C" int __wrap___cxa_atexit(void (*)(void*), void*, void*) { return 0; }
