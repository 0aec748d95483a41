// Spins in code without CFI while its frame pointer, and then its stack pointer too, is garbage.
#include "burn.h"
#include <stdio.h>
#include <sys/mman.h>

void spin_with(void *frame_pointer, void *stack_pointer_or_null);
__asm__(".text; .type spin_with, @function; spin_with:\n"
        "push %rbp; mov %rsp, %rdx; mov %rdi, %rbp; test %rsi, %rsi; cmovnz %rsi, %rsp\n"
        "mov $100000000, %ecx; 1: dec %ecx; jnz 1b\n"
        "mov %rdx, %rsp; pop %rbp; ret; .size spin_with, . - spin_with");

int main(void) {
    char *pages = mmap(0, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + 4096, 4096, PROT_NONE);
    munmap(pages + 8192, 4096);
    void *cycle[2] = {cycle, (void *)spin_with + 20};
    void *garbage[] = {0, (void *)8, (void *)-8, (void *)(1UL << 47), pages + 4092, pages + 4096, pages + 8192, cycle};
    for (int i = 0; i < 8; i++) {
        spin_with(garbage[i], 0);
        spin_with(garbage[i], garbage[i]);
    }
    puts("survived");
}
