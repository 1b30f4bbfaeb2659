/* Embeds the compiled tap in the binary. */
  .section .rodata
  .balign 8
  .globl keyheat_tap_object
keyheat_tap_object:
  .incbin "tap.bpf.o"
1:
  .balign 4
  .globl keyheat_tap_object_bytes
keyheat_tap_object_bytes:
  .long 1b - keyheat_tap_object
  .section .note.GNU-stack, "", %progbits
