// A program that embeds SpiderMonkey, and does what gjs does not. The argument says what.
#include <js/CompilationAndEvaluation.h>
#include <js/Initialization.h>
#include <js/ProfilingStack.h>
#include <js/SourceText.h>
#include <jsapi.h>
#include <signal.h>
#include <unistd.h>

#include <string>
#include <thread>

#include "../burn.h"

static ProfilingStack own_stack;
static int slices, own_depth;

template <void (*Work)(JSContext *)> static bool native(JSContext *cx, unsigned count, JS::Value *values) {
    Work(cx);
    JS::CallArgsFromVp(count, values).rval().setUndefined();
    return true;
}

static bool now(JSContext *, unsigned count, JS::Value *values) {
    JS::CallArgsFromVp(count, values).rval().setDouble(cpu_ms());
    return true;
}

SEPARATE static void burn_natively() { BURN(200); }

SEPARATE static void under_label(JSContext *cx, const char *label, const char *detail) {
    ProfilingStack *stack = js::GetContextProfilingStackIfEnabled(cx);
    if (stack) stack->pushLabelFrame(label, detail, &stack, JS::ProfilingCategoryPair::DOM);
    burn_natively();
    if (stack) stack->pop();
}

static void labelled(JSContext *cx) { under_label(cx, "Widget", "paint"); }
static void mislabelled(JSContext *cx) { under_label(cx, (const char *)8, nullptr); }
static void collect(JSContext *cx) { JS_GC(cx); }
static void crash(JSContext *) { *(volatile int *)8 = 0; }
static void look(JSContext *) { own_depth = own_stack.stackSize(); }

static void start_own_profiler(JSContext *cx) {
    js::SetContextProfilingStack(cx, &own_stack);
    js::EnableContextProfilingStack(cx, true);
}

static void stop_own_profiler(JSContext *cx) {
    js::EnableContextProfilingStack(cx, false);
    js::SetContextProfilingStack(cx, nullptr);
}

static void run(JSContext *cx, std::string code) {
    JS::CompileOptions options(cx);
    options.setFileAndLine("embedded.js", 1);
    JS::SourceText<mozilla::Utf8Unit> source;
    JS::RootedValue result(cx);
    if (!source.init(cx, code.c_str(), code.size(), JS::SourceOwnership::Borrowed)) abort();
    if (!JS::Evaluate(cx, options, source, &result)) abort();
}

// Source that defines a function with this name, and keeps it busy.
static std::string busy(std::string name) {
    return "function " + name + "() { for (let i = 0; i < 1e6; i++); }\n" +
           "for (const end = now() + 300; now() < end;) " + name + "();\n";
}

template <class Work> static void in_context(Work work) {
    static const JSClass global_class = {"global", JSCLASS_GLOBAL_FLAGS, &JS::DefaultGlobalClassOps};
    static const JSFunctionSpec functions[] = {
        JS_FN("now", now, 0, 0),
        JS_FN("labelled", native<labelled>, 0, 0),
        JS_FN("mislabelled", native<mislabelled>, 0, 0),
        JS_FN("collect", native<collect>, 0, 0),
        JS_FN("crash", native<crash>, 0, 0),
        JS_FN("look", native<look>, 0, 0),
        JS_FN("startOwnProfiler", native<start_own_profiler>, 0, 0),
        JS_FN("stopOwnProfiler", native<stop_own_profiler>, 0, 0),
        JS_FS_END,
    };
    JSContext *cx = JS_NewContext(JS::DefaultHeapMaxBytes);
    if (!cx || !JS::InitSelfHostedCode(cx)) abort();
    {
        JS::RootedObject global(cx, JS_NewGlobalObject(cx, &global_class, nullptr, JS::FireOnNewGlobalHook, JS::RealmOptions()));
        JSAutoRealm realm(cx, global);
        if (!JS_DefineFunctions(cx, global, functions)) abort();
        work(cx);
    }
    JS_DestroyContext(cx);
}

extern "C" int main(int, char **arguments) {
    std::string mode = arguments[1];
    if (!JS_Init()) abort();
    in_context([&](JSContext *cx) {
        if (mode == "threads") {
            auto twice = [](std::string name) {
                for (auto suffix : {"First", "Second"}) in_context([&](JSContext *cx) { run(cx, busy(name + suffix)); });
            };
            std::thread left(twice, "left"), right(twice, "right");
            run(cx, busy("onMain"));
            left.join();
            right.join();
        } else if (mode == "own-callback") {
            JS::SetGCSliceCallback(cx, [](JSContext *, JS::GCProgress progress, const JS::GCDescription &) {
                slices += progress == JS::GC_SLICE_END;
            });
            run(cx, "collect(); collect();");
            printf("%d slices\n", slices);
        } else if (mode == "own-profiler") {
            run(cx, busy("before"));
            start_own_profiler(cx);
            run(cx, busy("during") + "look();");
            stop_own_profiler(cx);
            run(cx, busy("after"));
            puts(own_depth > 0 ? "saw frames" : "saw nothing");
        } else if (mode == "own-handler") {
            struct sigaction action = {}, previous;
            action.sa_handler = [](int) { _exit(7); };
            sigaction(SIGSEGV, &action, nullptr);
            sigaction(SIGSEGV, nullptr, &previous);
            if (previous.sa_handler != action.sa_handler) abort();
            run(cx, "mislabelled(); crash();");
        } else {
            run(cx, mode + "\n" + busy("atTheEnd"));
        }
    });
    JS_ShutDown();
    return 0;
}
