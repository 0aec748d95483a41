// A Node-API addon with which the launcher replaces its process. Node.js has `process.execve` only from version 22.15,
// and that passes on no descriptor above 2.
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Node-API's ABI is stable, so these declarations stand in for its header. Each function returns 0 on success.
typedef void *napi_env, *napi_value, *napi_callback_info;
typedef napi_value (*napi_callback)(napi_env, napi_callback_info);
int napi_create_function(napi_env, const char *name, size_t length, napi_callback, void *data, napi_value *);
int napi_get_buffer_info(napi_env, napi_value, void **data, size_t *length);
int napi_get_cb_info(napi_env, napi_callback_info, size_t *count, napi_value *, napi_value *self, void **data);
int napi_get_value_int32(napi_env, napi_value, int32_t *);
int napi_set_named_property(napi_env, napi_value object, const char *name, napi_value);
int napi_throw_error(napi_env, const char *code, const char *message);

// Returns a null-terminated array of the strings in `text`, each of which ends in a NUL.
static char **split(char *text, size_t length) {
    char **words = calloc(length + 1, sizeof *words);
    for (size_t at = 0, count = 0; words && at < length; at += strlen(text + at) + 1) words[count++] = text + at;
    return words;
}

// `exec(words, count)` runs the command line in the buffer `words`, and keeps the first `count` descriptors open.
// It throws if the program cannot be run.
static napi_value exec(napi_env env, napi_callback_info call) {
    napi_value arguments[2];
    size_t argument_count = 2, length;
    void *text;
    int32_t descriptor_count;
    if (napi_get_cb_info(env, call, &argument_count, arguments, NULL, NULL) ||
        napi_get_buffer_info(env, arguments[0], &text, &length) ||
        napi_get_value_int32(env, arguments[1], &descriptor_count) || length == 0 || ((char *)text)[length - 1]) {
        napi_throw_error(env, NULL, "exec takes a buffer of C strings, and a number.");
        return NULL;
    }
    for (int descriptor = 0; descriptor < descriptor_count; descriptor++) fcntl(descriptor, F_SETFD, 0);
    // Node.js ignores these two signals, and the target would inherit that.
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    char **words = split(text, length);
    if (words) execv(words[0], words);

    char message[4096];
    snprintf(message, sizeof message, "Skink cannot run %s: %s", (char *)text, strerror(errno));
    free(words);
    napi_throw_error(env, NULL, message);
    return NULL;
}

napi_value napi_register_module_v1(napi_env env, napi_value exports) {
    napi_value function;
    if (napi_create_function(env, "exec", strlen("exec"), exec, NULL, &function) == 0) {
        napi_set_named_property(env, exports, "exec", function);
    }
    return exports;
}
