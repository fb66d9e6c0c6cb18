/** How the findings about the device's work claim their time: event by event, and each part once.
 */
#pragma once

#include "trace/analyse/findings.h"

/** Whether the event is work of the searched steps on their device, and is no collective. */
bool search_has_work(const Search *search, const DeviceEvent *event);

/** The part of the event's time in the account that no finding has claimed. */
int64_t search_unclaimed_ns(const Search *search, const DeviceEvent *event);

/** What search_report_savings would claim, in all the steps together. */
int64_t savings_ns(const Search *search, Savings savings);

/** The whole time of the events, in all the steps together. */
int64_t savings_events_ns(Savings savings);

/** Adds a finding that claims what is unclaimed of the savings. It sets the finding's `count`. */
void search_report_savings(Search *search, Finding finding, Savings savings);

/** Where to open for the event; NULL if the trace does not say. */
const Name *event_code(const Search *search, const DeviceEvent *event);

/** A kernel's short name, with nothing cut from its middle. */
const char *kernel_in_words(const Search *search, NameId name);

/** The distinct kernels of the savings in their order, such as "a, b and 3 more". */
const char *kernels_in_words(const Search *search, Savings savings);

/** How often something happens in a step, such as "24 times", given its count in all of them. */
const char *search_times_in_words(const Search *search, int64_t count);
