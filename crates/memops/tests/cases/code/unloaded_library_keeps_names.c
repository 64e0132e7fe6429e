// build: gcc -O2 -g -- -ldl
// plugin: gcc -O2 -g -shared -fPIC -fno-builtin -DPLUGIN
// Stacks and types of a library are still named after dlclose.
// record: --mode exact
// record: --mode light
// expect: site("make_widget").blocks == 6 and site("make_widget").type == "widget"
// expect-exact: member("widget", "width").writes == 6 and member("widget", "height").writes == 0
#include <dlfcn.h>
#include <stdlib.h>

#ifdef PLUGIN
struct widget { volatile long width, height; };

__attribute__((noipa)) static void resize(struct widget *widget) { widget->width = 3; }

struct widget *make_widget(void) {
    struct widget *widget = malloc(sizeof *widget);
    resize(widget);
    return widget;
}
#else
int main(void) {
    for (int i = 0; i < 6; i++) {
        void *library = dlopen("./unloaded_library_keeps_names.so", RTLD_NOW);
        free(((void *(*)(void))dlsym(library, "make_widget"))());
        dlclose(library);
    }
}
#endif
