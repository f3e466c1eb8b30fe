/* The least start-up code for QEMU's MPS2 boards: a vector table, and the FPU turned on. */
extern void _start(void);

static void reset(void) {
    *(volatile unsigned *)0xE000ED88 |= 0xFu << 20; /* CPACR */
    __asm__ volatile("dsb\n isb");
    _start();
}

__attribute__((used, section(".vectors"))) static void (*const vectors[])(void) = {
    (void (*)(void))STACK_TOP,
    reset,
};
