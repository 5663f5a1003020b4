/*
 * The headers of a server built against an old glibc include this file, which
 * newer ones lack.  It is searched last, so a system's own copy wins.
 */
#include <locale.h>
