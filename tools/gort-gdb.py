"""gdb commands for goroutines. Load them with `source gort-gdb.py`.

They only read memory, so they work on a core file too. The library says where its records are in the symbol
gort_debugger_notes. A parked goroutine is shown by an unwinder that gives its saved registers as those of the caller of
the present thread's innermost frame.
"""

import contextlib
import json

import gdb
import gdb.unwinder

WORD = 8
NEEDS_STACK = 1
UNUSED, RUNNABLE = 0, 1


def read(address, size):
    return bytes(gdb.selected_inferior().read_memory(address, size))


def number(data, offset=0, size=WORD):
    return int.from_bytes(data[offset:offset + size], "little")


def word_at(address, size=WORD):
    return number(read(address, size), 0, size)


def read_notes():
    try:
        text = read(int(gdb.parse_and_eval("(unsigned long) &gort_debugger_notes")), 2048).split(b"\0")[0].decode()
    except gdb.error as error:
        raise gdb.GdbError(f"This needs a process or core that uses gort, with its symbols: {error}") from None
    if not text:
        raise gdb.GdbError("The program has not started a goroutine yet.")
    pairs = (line.split("=", 1) for line in text.splitlines())
    return {name: int(value) if value.isdigit() else value for name, value in pairs}


def linked_items(head, next_offset):
    item = word_at(head)
    while item:
        yield item
        item = word_at(item + next_offset)


class Goroutine:
    def __init__(self, notes, record, thread_id, is_plain_thread=False):
        self.notes = notes
        self.id, self.context, self.parent, self.site, self.extras = (
            number(record, notes[f"goroutine.{field}"]) for field in ("id", "context", "parent", "site", "extras"))
        self.state = record[notes["goroutine.state"]]
        self.thread_id = thread_id
        self.is_plain_thread = is_plain_thread

    def name(self):
        string = self.extras + self.notes["extras.name"]
        if "libc++" not in self.notes:
            start, size = word_at(string), word_at(string + WORD)
        elif word_at(string) & 1:
            start, size = word_at(string + 2 * WORD), word_at(string + WORD)
        else:
            start, size = string + 1, word_at(string, 1) >> 1
        return read(start, min(size, 256)).decode(errors="replace") if size else ""

    def heading(self):
        is_running = self.state == RUNNABLE and not self.context
        text = f"goroutine {self.id} [{'running' if is_running else self.notes.get(f'state.{self.state}', 'waiting')}]"
        if self.extras and self.name():
            text += " " + json.dumps(self.name())
        if self.thread_id and not self.context:
            text += f" {'plain thread' if self.is_plain_thread else 'on thread'} {self.thread_id}"
        return text

    def creator(self):
        """The place that started it, outside any of gort's inlined functions."""
        try:
            block = gdb.block_for_pc(self.site - 1)
        except RuntimeError:
            block = None
        place = gdb.find_pc_line(self.site - 1)
        file, line = (place.symtab.filename, place.line) if place.symtab else (None, 0)
        # The symbol of an inlined function holds the place of its call.
        while block and file and "include/gort/" in file:
            if block.function and block.function.symtab:
                file, line = block.function.symtab.filename, block.function.line
            block = block.superblock
        return f"created at {f'{file}:{line}' if file else hex(self.site)} in goroutine {self.parent}"


def all_goroutines():
    notes = read_notes()
    size = notes["goroutine.size"]
    found, threads = [], {}
    for thread in linked_items(notes["first_thread"], notes["thread.next"]):
        current, thread_id = word_at(thread + notes["thread.current"]), word_at(thread + notes["thread.id"], 4)
        threads[current] = thread_id
        if current == thread + notes["thread.identity"]:
            found.append(Goroutine(notes, read(current, size), thread_id, is_plain_thread=True))
    for slab in linked_items(notes["first_slab"], notes["slab.next"]):
        start = slab + notes["slab.size"]
        records = read(start, word_at(slab + notes["slab.count"]) * size)
        for offset in range(0, len(records), size):
            if records[offset + notes["goroutine.state"]] != UNUSED:
                found.append(Goroutine(notes, records[offset:offset + size], threads.get(start + offset)))
    return sorted(found, key=lambda each: each.id)


def saved_registers(goroutine):
    """What Boost.Context keeps at the top of a saved context, lowest first. None is a word to skip."""
    architecture = gdb.selected_inferior().architecture().name()
    if "x86-64" in architecture:
        names = ["r12", "r13", "r14", "r15", "rbx", "rbp", "rip"]
    elif "aarch64" in architecture:
        names = [f"x{index}" for index in range(19, 31)] + ["pc", None]
    else:
        names = ["fp"] + [f"s{index}" for index in range(1, 12)] + ["ra", "pc"]
    top = goroutine.context + goroutine.notes["context.size"]
    registers = {name: word_at(top - WORD * (len(names) - index)) for index, name in enumerate(names) if name}
    registers["rsp" if "x86-64" in architecture else "sp"] = top
    return registers


class FrameId:
    def __init__(self, sp, pc):
        self.sp, self.pc = sp, pc


class ParkedUnwinder(gdb.unwinder.Unwinder):
    def __init__(self):
        super().__init__("gort")
        self.registers = None
        self.innermost = None

    def __call__(self, frame):
        if self.registers is None:
            return None
        pc = frame.read_register("pc")
        if (int(pc), int(frame.read_register("sp"))) != self.innermost:
            return None
        # gdb ends a backtrace at a frame that lies below its callee, so this one claims to lie below all.
        caller = frame.create_unwind_info(FrameId(gdb.Value(WORD).cast(pc.type), pc))
        for name, value in self.registers.items():
            caller.add_saved_register(name, gdb.Value(value.to_bytes(WORD, "little"), pc.type))
        return caller


unwinder = ParkedUnwinder()
gdb.unwinder.register_unwinder(None, unwinder, replace=True)


@contextlib.contextmanager
def visiting(goroutine):
    """Selects the goroutine's innermost frame for a while, and gives it; or gives None if it has no stack."""
    thread_before, level_before = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        if goroutine.context > NEEDS_STACK:
            frame = gdb.newest_frame()
            unwinder.innermost = (int(frame.read_register("pc")), int(frame.read_register("sp")))
            unwinder.registers = saved_registers(goroutine)
            gdb.invalidate_cached_frames()
            frame = gdb.newest_frame()
            while frame.type() == gdb.INLINE_FRAME:
                frame = frame.older()
            frame = frame.older()
        else:
            threads = gdb.selected_inferior().threads() if not goroutine.context else ()
            thread = next((each for each in threads if each.ptid[1] == goroutine.thread_id), None)
            if thread:
                thread.switch()
            frame = gdb.newest_frame() if thread else None
        if frame:
            frame.select()
        yield frame
    finally:
        unwinder.registers = None
        gdb.invalidate_cached_frames()
        thread_before.switch()
        frame = gdb.newest_frame()
        for _ in range(level_before):
            frame = frame.older()
        frame.select()


def print_backtrace(frame, options):
    """As `backtrace`, without the frames of the thread whose innermost frame was borrowed."""
    lines = gdb.execute(f"backtrace {options}", to_string=True).splitlines(keepends=True)
    first = next((index for index, line in enumerate(lines) if line.startswith(f"#{frame.level()} ")), 0)
    gdb.write("".join(lines[first:]))


class InfoGoroutines(gdb.Command):
    """List goroutines, and the plain threads that use gort.
Usage: info goroutines [TEXT]
With TEXT, list only those whose line contains it."""

    def __init__(self):
        super().__init__("info goroutines", gdb.COMMAND_STATUS)

    def invoke(self, argument, from_tty):
        for each in all_goroutines():
            line = each.heading() + ("" if each.is_plain_thread else ", " + each.creator())
            if argument.strip() in line:
                gdb.write(line + "\n")


class GoroutineCommand(gdb.Command):
    """Run a command in a goroutine.
Usage: goroutine ID|all [COMMAND]
COMMAND is `backtrace` if left out. Try `goroutine 7 bt full`, or `goroutine 7 frame apply level 5 info locals`."""

    def __init__(self):
        super().__init__("goroutine", gdb.COMMAND_STACK)

    def invoke(self, argument, from_tty):
        wanted, _, command = argument.strip().partition(" ")
        chosen = [each for each in all_goroutines() if wanted in ("all", str(each.id))]
        if not chosen:
            raise gdb.GdbError(f"There is no goroutine '{wanted}'. Give `all`, or an id from `info goroutines`.")
        verb, _, options = command.strip().partition(" ")
        for each in chosen:
            gdb.write(each.heading() + ":\n")
            with visiting(each) as frame:
                if frame is None:
                    gdb.write("It has no stack just now.\n")
                elif frame.pc() == 0:
                    gdb.write("Its stack is not in this core. gcore needs GODEBUG=guardregions=0.\n")
                elif verb in ("", "bt", "backtrace", "where"):
                    print_backtrace(frame, options)
                else:
                    gdb.execute(command)


InfoGoroutines()
GoroutineCommand()
