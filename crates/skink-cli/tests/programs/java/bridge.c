#include "../burn.h"
#include <jni.h>

SEPARATE void work_in_c(void) { BURN(200); }

JNIEXPORT void JNICALL Java_Bridge_inC(JNIEnv *java, jclass bridge) {
    work_in_c();
    jmethodID method = (*java)->GetStaticMethodID(java, bridge, "calledBack", "()V");
    for (long end = cpu_ms() + 200; !(*java)->ExceptionCheck(java) && cpu_ms() < end;)
        (*java)->CallStaticVoidMethod(java, bridge, method);
    sink++;
}
