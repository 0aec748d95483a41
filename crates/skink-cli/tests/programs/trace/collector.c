// An ITT collector, as INTEL_LIBITTNOTIFY64 loads one. It prints each task.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { volatile int flags; const char *name; } domain;
typedef struct { const char *text; } string_handle;
typedef struct { unsigned long long parts[3]; } id;

const char *__itt_api_version(void) { return "test"; }

domain *__itt_domain_create(const char *name) {
    return memcpy(malloc(sizeof(domain)), &(domain){1, strdup(name)}, sizeof(domain));
}

string_handle *__itt_string_handle_create(const char *text) {
    return memcpy(malloc(sizeof(string_handle)), &(string_handle){strdup(text)}, sizeof(string_handle));
}

void __itt_task_begin(const domain *in, id task, id parent, string_handle *name) {
    fprintf(stderr, "begin %s %s\n", in->name, name->text);
}

void __itt_task_end(const domain *in) { fprintf(stderr, "end %s\n", in->name); }
