/* Embeds the compiled programs in the binary. */
  .macro embed name, file
  .section .rodata
  .balign 8
  .globl \name
\name:
  .incbin "\file"
1:
  .balign 4
  .globl \name\()_bytes
\name\()_bytes:
  .long 1b - \name
  .endm

  embed keyheat_tap_object, tap.bpf.o
  embed keyheat_tls_object, tls.bpf.o
  .section .note.GNU-stack, "", %progbits
