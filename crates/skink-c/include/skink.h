/* Skink: a sampling profiler to link into a JIT or any other program. Build with `pkg-config --cflags --libs skink`.
 *
 * Any function may be called from any thread, but none is async-signal-safe. Strings are NUL-terminated UTF-8, and
 * Skink copies them. Lines and columns count from 1, and are 0 if unknown. The manual is docs/embedding.md. */
#ifndef SKINK_H
#define SKINK_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A status is one of the values below. A call that fails has no effect, except that it sets `*made` to NULL. */
typedef int skink_status;
enum {
    SKINK_OK = 0,
    SKINK_INVALID = 1, /* An argument is NULL, invalid UTF-8, or an invalid option or code description. */
    SKINK_ALREADY_STARTED = 2,
    SKINK_NOT_STARTED = 3,
    SKINK_OVERLAP = 4, /* The range overlaps code that is still registered. */
    SKINK_CANNOT_WRITE = 5,
    SKINK_UNAVAILABLE = 6, /* This process cannot be sampled. */
    SKINK_INTERNAL = 7     /* Skink has hit a bug of its own. */
};

/* Returns the error message of this thread's last failed call. The string is valid until its next failed call. */
const char *skink_last_error(void);

/* ---- Control ---- */

enum { SKINK_WALL = 1, SKINK_NO_SOURCE = 2, SKINK_ALLOCATIONS = 4 };

/* A field that is 0 selects that option's default. */
typedef struct {
    size_t size;         /* sizeof(skink_options) */
    uint32_t rate_hz;    /* Samples per second of CPU time. The default is 1000, and the maximum is 10000. */
    uint32_t flags;
    uint64_t keep_ms;    /* How much recent time to retain. The default is no limit, and the minimum is 10. */
    uint64_t keep_bytes; /* How many bytes to retain. The default is 64 MiB, and the minimum is 64 KiB. */
} skink_options;

/* Starts sampling every thread, and discards the last recording. `options` may be NULL. Under a `skink record` with
 * another interface version than this library's, it returns SKINK_UNAVAILABLE, and the error names both versions. */
skink_status skink_start(const skink_options *options);
skink_status skink_pause(void);
skink_status skink_resume(void);
skink_status skink_stop(void);
/* Writes the current recording, or else the last one. The file is gzipped unless the path ends in .json. */
skink_status skink_save(const char *path);

enum { SKINK_STOPPED = 0, SKINK_RUNNING = 1, SKINK_PAUSED = 2 };
int skink_state(void);
/* Returns non-zero if samples and markers are being taken, whether this program or `skink record` started that. */
int skink_is_sampling(void);

/* Starts sampling the calling thread now, without waiting for Skink to discover it. It also unblocks SIGURG for the
 * thread, and gives it an alternate signal stack if it has none. Most threads need no such call. */
void skink_register_thread(void);

/* ---- Annotations ----
 *
 * A category is "GC", "Compilation", "JIT", "Native", "Other", or one of your own. For a label, NULL means "Native",
 * which leaves the enclosing category in effect. For a marker, NULL means "Other". While nothing is recorded, the
 * inline functions do nothing, and do not validate their arguments. */

/* These are internal to this header. Do not use them directly. */
extern const unsigned char *const skink_active;
#define SKINK_IS_ACTIVE() __builtin_expect(__atomic_load_n(skink_active, __ATOMIC_RELAXED), 0)
#define SKINK_NO_DEPTH SIZE_MAX
#define SKINK_IN_CALLER static inline __attribute__((always_inline))
#define SKINK_STACK_ADDRESS() ((uintptr_t)__builtin_dwarf_cfa() - 1)

/* A scope holds a label's frame or an interpreter frame. The frame appears inside the native function that enters
 * it, and that function must not return before skink_leave ends the frame. */
typedef struct {
    size_t depth, reserved;
} skink_scope;

typedef struct skink_label skink_label;
skink_status skink_label_new(const char *name, const char *category, skink_label **made);
void skink_label_free(skink_label *label);

skink_status skink_label_enter_(skink_scope *scope, const skink_label *label, uintptr_t stack_address);
void skink_leave_(const skink_scope *scope);

SKINK_IN_CALLER skink_status skink_label_enter(skink_scope *scope, const skink_label *label) {
    if (SKINK_IS_ACTIVE() || !scope) return skink_label_enter_(scope, label, SKINK_STACK_ADDRESS());
    scope->depth = SKINK_NO_DEPTH;
    return SKINK_OK;
}

/* Ends the scope's frame, and any frames that were entered after it. */
static inline void skink_leave(const skink_scope *scope) {
    if (scope && scope->depth != SKINK_NO_DEPTH) skink_leave_(scope);
}

/* Saves the current depth without entering a frame. Call it before setjmp, and then call skink_leave after longjmp to
 * end the frames that the jump skipped. */
skink_status skink_scope_here(skink_scope *scope);
skink_status skink_set_line(const skink_scope *scope, uint32_t line);

enum { SKINK_INTEGER = 0, SKINK_NUMBER = 1, SKINK_TEXT = 2 };

typedef struct {
    const char *name;
    uint32_t kind;
    union {
        int64_t integer;
        double number;
        const char *text;
    } value;
} skink_field;

skink_status skink_mark_(const char *name, const char *category, const skink_field *fields, size_t count);
uint64_t skink_interval_start_(void);
skink_status skink_interval_end_(uint64_t start, const char *name, const char *category, const skink_field *fields,
                                 size_t count);

/* Records an instant marker on the calling thread, with up to 32 fields. */
static inline skink_status skink_mark(const char *name, const char *category, const skink_field *fields, size_t count) {
    return SKINK_IS_ACTIVE() ? skink_mark_(name, category, fields, count) : SKINK_OK;
}

static inline uint64_t skink_interval_start(void) { return SKINK_IS_ACTIVE() ? skink_interval_start_() : 0; }

/* Records an interval marker that ends now. `start` is the value that skink_interval_start returned. */
static inline skink_status skink_interval_end(uint64_t start, const char *name, const char *category,
                                              const skink_field *fields, size_t count) {
    return start ? skink_interval_end_(start, name, category, fields, count) : SKINK_OK;
}

/* A counter is a value to plot over time. It starts at 0, and Skink reads it at each sample. */
typedef struct skink_counter skink_counter;
skink_status skink_counter_new(const char *name, skink_counter **made);
void skink_counter_free(skink_counter *counter);
skink_status skink_counter_set(const skink_counter *counter, int64_t value);
skink_status skink_counter_add(const skink_counter *counter, int64_t change);
/* Returns the address of the value, which generated code may write to until the counter is freed. Returns NULL if
 * `counter` is NULL. */
int64_t *skink_counter_address(const skink_counter *counter);

skink_status skink_set_thread_name(const char *name);

/* ---- Allocations ----
 *
 * They are recorded with the flag SKINK_ALLOCATIONS, and under `skink record --alloc`. These functions may call malloc, so
 * a replacement for malloc must not call them. */

/* A sampled allocation. It counts as live memory until skink_allocation_free, which any thread may call. */
typedef struct skink_allocation skink_allocation;
void skink_allocation_free(skink_allocation *allocation);

/* Chooses which allocations to report. Fill it with zeros at first. Only one thread at a time may use it. */
typedef struct {
    uint64_t bytes_left, reserved[2];
} skink_allocation_sampler;

skink_status skink_allocation_count_(skink_allocation_sampler *sampler, uint64_t bytes, skink_allocation **made);

/* Counts an allocation that the calling thread is making. `*made` is NULL unless it was sampled. */
static inline skink_status skink_allocation_count(skink_allocation_sampler *sampler, uint64_t bytes,
                                                  skink_allocation **made) {
    if (!sampler || !made || bytes >= sampler->bytes_left) return skink_allocation_count_(sampler, bytes, made);
    sampler->bytes_left -= bytes;
    *made = NULL;
    return SKINK_OK;
}

/* Returns the mean number of bytes that the recording wants between two samples, or 0 if it wants none. */
uint64_t skink_allocation_interval(void);
/* Reports an allocation that the allocator has chosen itself. `interval` is the mean distance in bytes of the Poisson
 * process that chose it, or 0 if it stands for just its own bytes. `*made` is NULL if it was not recorded. */
skink_status skink_allocation_report(uint64_t bytes, uint64_t interval, skink_allocation **made);

/* ---- For JITs ----
 *
 * These functions work whether or not anything is recorded, so sampling can start at any moment. */

/* Identifies a function of the guest language. It may be freed once the code that refers to it is registered. */
typedef struct skink_function skink_function;
skink_status skink_function_new(const char *name, const char *file, uint32_t line, uint32_t column,
                                skink_function **made);
void skink_function_free(skink_function *function);

skink_status skink_interpret_(skink_scope *scope, const skink_function *function, uintptr_t stack_address);

/* Enters an interpreter frame for the function. skink_leave ends that frame. */
SKINK_IN_CALLER skink_status skink_interpret(skink_scope *scope, const skink_function *function) {
    return skink_interpret_(scope, function, SKINK_STACK_ADDRESS());
}

/* Reports that the JIT has disabled optimization of the function. */
skink_status skink_not_optimized(const skink_function *function, const char *reason);

/* As a site's `call`, this marks code that belongs to no guest function. */
#define SKINK_NO_FUNCTION UINT32_MAX

/* A site is a source location, in the code's own function or in an inlined callee. */
typedef struct {
    uint32_t line, column;
    uint32_t call; /* 0 selects the code's own function, and N the callee of its Nth inlined call. */
} skink_site;

typedef struct {
    const skink_function *callee;
    skink_site site;
} skink_inlined_call;

/* A position maps the code from its offset up to the next position's offset to a site. For a caller's frame, Skink
 * looks up an address inside the call instruction. */
typedef struct {
    uint32_t offset;
    skink_site site;
} skink_position;

/* Lists the types that the JIT has observed for one of an operation's values. */
typedef struct {
    const char *value;        /* Names the value, such as "left operand". */
    const char *machine_type; /* The compiled representation, or NULL. */
    const char *const *seen;
    size_t seen_count;
} skink_types;

typedef struct {
    const char *strategy, *outcome;
} skink_attempt;

/* An optimization record holds the types that the compiler observed and the strategies that it tried. It applies to
 * the samples whose position has exactly this site. */
typedef struct {
    skink_site site;
    const skink_types *types;
    size_t type_count;
    const skink_attempt *attempts;
    size_t attempt_count;
} skink_optimization;

enum { SKINK_FROM_STACK_POINTER = 0, SKINK_FROM_FRAME_POINTER = 1 };

/* A step is an unwind rule. It applies from its offset up to the next step's offset. `return_address_at` and
 * `frame_pointer_at` are multiples of 8, from -1024 to 1016.
 *
 *   caller's stack pointer = base + bytes
 *   return address         = *(caller's stack pointer + return_address_at), or for 0, in the link register
 *   caller's frame pointer = *(caller's stack pointer + frame_pointer_at), or for 0, unchanged */
typedef struct {
    uint32_t offset;
    uint32_t base;
    int32_t bytes, return_address_at, frame_pointer_at;
} skink_step;

/* Gives the frame's size at one return address, for code without a frame pointer. The frame's own return address must
 * be its last word. */
typedef struct {
    uint32_t return_offset, bytes;
} skink_frame_size;

enum { SKINK_OPTIMIZED = 1 };

/* Lists with offsets must be in ascending order. Skink unwinds code without steps or frame sizes by a frame-pointer
 * walk, so that code must keep the architecture's usual frame record. */
typedef struct {
    size_t size;                    /* sizeof(skink_code_info) */
    const skink_function *function; /* NULL for a stub, such as a trampoline, which has no sites. */
    const char *name;               /* The name of the tier, or of the stub. */
    uint32_t flags;
    const skink_inlined_call *inlined;
    size_t inlined_count;
    const skink_position *positions;
    size_t position_count;
    const skink_optimization *optimizations;
    size_t optimization_count;
    const skink_step *steps;
    size_t step_count;
    const skink_frame_size *frame_sizes;
    size_t frame_size_count;
} skink_code_info;

typedef struct skink_code skink_code;
/* Registers a piece of code. Call it once the code is in place, and before it runs. */
skink_status skink_code_register(const skink_code_info *info, const void *start, size_t length, skink_code **made);
/* Unregisters the code and frees `code`. Call it once no frame runs the code, and before its memory is reused. */
void skink_code_discard(skink_code *code);
/* Reports that the code has moved. Call it once the code has been copied, and before it runs at the new address. No
 * other call may use `code` at the same time. */
skink_status skink_code_move(skink_code *code, const void *start);
/* Reports that a speculation has failed in one frame, and that the code remains valid. */
skink_status skink_code_bailout(const skink_code *code, skink_site site, const char *reason);
/* Reports that the code will not be entered again. Frames that are still in it keep their names. */
skink_status skink_code_invalidate(const skink_code *code, skink_site site, const char *reason);

/* Writes all registered code, and any that is registered later, to jit-PID.dump in `folder`, for perf. */
skink_status skink_write_jitdump(const char *folder);

/* ---- Probes ----
 *
 * A probe site reports a function's entry or exit to every listener, to `skink trace` and to the USDT probes. While
 * none of them listens, it costs one predictable branch. Define SKINK_NO_PROBES to compile the sites out. The manual
 * is docs/probes.md. */

typedef struct skink_probe skink_probe;
/* Creates a probe. Use one for each function, in every tier and wherever the function is inlined. */
skink_status skink_probe_new(const char *name, const char *script, uint32_t line, skink_probe **made);
void skink_probe_free(skink_probe *probe);

/* Generated code should call the two functions below only while `*skink_probe_gate` is non-zero. */
extern const uint32_t *const skink_probe_gate;
void skink_probe_enter_(const skink_probe *probe);
void skink_probe_leave_(const skink_probe *probe);

int skink_probes_enabled_(void);
#ifdef SKINK_NO_PROBES
#define SKINK_MAY_LISTEN() 0
#else
#define SKINK_MAY_LISTEN() __builtin_expect(__atomic_load_n(skink_probe_gate, __ATOMIC_RELAXED) != 0, 0)
#endif

static inline void skink_probe_enter(const skink_probe *probe) {
    if (SKINK_MAY_LISTEN()) skink_probe_enter_(probe);
}

static inline void skink_probe_leave(const skink_probe *probe) {
    if (SKINK_MAY_LISTEN()) skink_probe_leave_(probe);
}

/* Returns non-zero if any listener or tracer is active. While it returns 0, a JIT can leave its probe sites out. */
static inline int skink_probes_enabled(void) { return SKINK_MAY_LISTEN() && skink_probes_enabled_(); }

/* An event is valid only during the callback. Later releases may add fields at its end. */
typedef struct {
    const char *name;
    const char *script;
    uint64_t thread; /* A thread number that counts from 1, and is never reused within the process. */
    uint32_t line;
    uint8_t is_entry;      /* 1 if the function is entered, and 0 if it is left. */
    uint8_t is_suspension; /* 1 if the entry is a resumption, or the exit is a suspension. */
} skink_probe_event;

/* Adds a listener. The callback runs on the thread of each event, and gets no events for calls that a listener makes.
 * `id` may be NULL. */
skink_status skink_listener_add(const char *name, void (*callback)(const skink_probe_event *event, void *data),
                                void *data, uint64_t *id);
/* Removes a listener, and waits for running callbacks to return, so that `data` can then be freed. It does not wait
 * if a listener calls it. */
skink_status skink_listener_remove(uint64_t id);
skink_status skink_listeners_list(void (*visit)(uint64_t id, const char *name, void *data), void *data);

/* A library for `skink trace --listener` defines this function, and need not link to libskink, which lacks it. */
void skink_listener(const skink_probe_event *event);

#ifdef __cplusplus
}
#endif

#endif
