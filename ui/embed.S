/* Embeds the parts of the page in the binary, each as a C string. */
  .macro embed name, file
  .globl \name
\name:
  .incbin "\file"
  .byte 0
  .endm

  .section .rodata
  embed keyheat_page_markup, index.html
  embed keyheat_page_style, page.css
  embed keyheat_page_script, page.js
  .section .note.GNU-stack, "", %progbits
