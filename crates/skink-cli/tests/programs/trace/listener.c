// For --listener: writes each event to the file that LOG names.
#include <fcntl.h>
#include <skink.h>
#include <stdio.h>
#include <stdlib.h>

void skink_listener(const skink_probe_event *event) {
    static int log;
    if (!log) log = open(LOG, O_WRONLY | O_CREAT | O_APPEND, 0600);
    dprintf(log, "%llu\t%s\t%s\t%s\t%u\n", (unsigned long long)event->thread,
            event->is_entry ? (event->is_suspension ? "resume" : "enter") : (event->is_suspension ? "suspend" : "leave"),
            event->name, event->script, event->line);
}
