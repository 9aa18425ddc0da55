/* Debian compiled ruy against glibc 2.38, which renamed strtol. This lets it link on older ones. */

/* Not from <stdlib.h>, which on a new glibc would lead straight back here. */
extern long original_strtol(const char *text, char **end, int base) __asm__("strtol");

__attribute__((visibility("hidden"))) long __isoc23_strtol(const char *text, char **end, int base) {
    return original_strtol(text, end, base);
}
