# The C library calls that gort must see. Every program that links gort is linked with --wrap=SYMBOL for each, and the
# library defines __wrap_SYMBOL.
set(GORT_WRAPPED_SYMBOLS
)
