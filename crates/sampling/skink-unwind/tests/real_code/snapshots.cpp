// Works in libc and libstdc++, and writes to standard output the stacks at which a timer interrupts it. All is in 64-bit
// words: the number of files; for each, the range of its code and the segment from its .eh_frame_hdr on; and then for
// each stack the instruction pointer, 32 registers by DWARF number, and its bytes. Bytes follow their address and length.
#include <csignal>
#include <cstring>
#include <link.h>
#include <map>
#include <sstream>
#include <sys/time.h>
#include <unistd.h>

extern "C" void *__libc_stack_end;
static volatile sig_atomic_t stacks_left = 200;
static volatile size_t sink;

static void put(const void *bytes, size_t length) {
    if (write(1, bytes, length) != ssize_t(length)) _exit(1);
}

static void put(uint64_t word) { put(&word, 8); }
static void put_range(uint64_t start, uint64_t end) { put(start), put(end - start), put((void *)start, end - start); }

static int put_file(dl_phdr_info *file, size_t, void *count) {
    uint64_t header = 0, header_end = 0, start = -1, end = 0;
    for (auto *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++)
        if (part->p_type == PT_GNU_EH_FRAME) header = file->dlpi_addr + part->p_vaddr;
    for (auto *part = file->dlpi_phdr; part < file->dlpi_phdr + file->dlpi_phnum; part++) {
        uint64_t from = file->dlpi_addr + part->p_vaddr, to = from + part->p_filesz;
        if (part->p_type == PT_LOAD && part->p_flags & PF_X) start = from, end = to;
        if (part->p_type == PT_LOAD && from <= header && header < to) header_end = to;
    }
    if (header && count) ++*(uint64_t *)count;
    else if (header) put_range(start, end), put_range(header, header_end);
    return 0;
}

static void put_stack(int, siginfo_t *, void *context) {
    if (!stacks_left) return;
    const mcontext_t &saved = ((ucontext_t *)context)->uc_mcontext;
    uint64_t registers[32] = {};
#ifdef __x86_64__
    int number = 0;
    for (int name : {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8, REG_R9, REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15})
        registers[number++] = saved.gregs[name];
    uint64_t instruction = saved.gregs[REG_RIP], stack = registers[7] - 128;
#else
    memcpy(registers, saved.regs, 31 * 8);
    uint64_t instruction = saved.pc, stack = registers[31] = saved.sp;
#endif
    put(instruction), put(registers, sizeof registers), put_range(stack, (uint64_t)__libc_stack_end + 64);
    stacks_left = stacks_left - 1;
}

static int compare(const void *left, const void *right) {
    std::ostringstream text;
    text << 1.0 / *(int *)left << ' ' << *(int *)right;
    sink = sink + std::map<std::string, int>{{text.str(), 1}, {"other", 2}}.size();
    return *(int *)left - *(int *)right;
}

__attribute__((noipa)) static void descend(int levels) {
    int numbers[] = {5, 3, 8, 1, 9, 2, 7, 4};
    if (levels) descend(levels - 1);
    else qsort(numbers, 8, sizeof(int), compare);
    sink = sink + numbers[0];
}

int main() {
    uint64_t files = 0;
    dl_iterate_phdr(put_file, &files), put(files), dl_iterate_phdr(put_file, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = put_stack, action.sa_flags = SA_SIGINFO;
    sigaction(SIGPROF, &action, nullptr);
    itimerval often = {{0, 1000}, {0, 1000}};
    setitimer(ITIMER_PROF, &often, nullptr);
    for (int round = 0; stacks_left; round++) descend(round % 30);
}
