// Leaves functions by longjmp, and in the child of vfork by _exit.
#include <setjmp.h>
#include <sys/wait.h>
#include <unistd.h>

static jmp_buf inner;
static sigjmp_buf outer;
static volatile int steps;

void work(void) { steps++; }
void fail(int is_fatal) { is_fatal ? siglongjmp(outer, 1) : longjmp(inner, 1); }
void parse(int is_fatal) { fail(is_fatal); }
void recover(void) { steps++; }
void in_child(void) { _exit(0); }

void attempt(void) {
    if (!setjmp(inner)) parse(0);
    recover();
    parse(1);
}

int main(void) {
    for (volatile int round = 0; round < 300; round++) {
        if (!sigsetjmp(outer, 1)) attempt();
        work();
    }
    if (vfork() == 0) in_child();
    wait(0);
    work();
}
