//! Interposes every libc function that starts a program. They call each other inside libc, where interposition does not
//! reach, so each needs its own wrapper.

mod launch;
mod variadic;

use core::ffi::{CStr, c_char, c_int, c_void};

use libc::pid_t;

use self::launch::{Launch, Program};
use crate::environment::{Environment, Strings, c_strings};
use crate::next::next;

#[unsafe(no_mangle)]
unsafe extern "C" fn execve(path: *const c_char, arguments: Strings, environment: Strings) -> c_int {
    let real = next!(execve: fn(*const c_char, Strings, Strings) -> c_int);
    // SAFETY: the caller's arguments, with an environment of the same form.
    unsafe {
        Launch::new(Program::Path(path), environment).exec(|environment| real(path, arguments, environment))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvpe(name: *const c_char, arguments: Strings, environment: Strings) -> c_int {
    let real = next!(execvpe: fn(*const c_char, Strings, Strings) -> c_int);
    // SAFETY: as in `execve`.
    unsafe {
        Launch::new(Program::Name(name), environment).exec(|environment| real(name, arguments, environment))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fexecve(file: c_int, arguments: Strings, environment: Strings) -> c_int {
    let real = next!(fexecve: fn(c_int, Strings, Strings) -> c_int);
    let program = Program::At(file, c"".as_ptr());
    // SAFETY: as in `execve`.
    unsafe { Launch::new(program, environment).exec(|environment| real(file, arguments, environment)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execveat(
    folder: c_int,
    path: *const c_char,
    arguments: Strings,
    environment: Strings,
    flags: c_int,
) -> c_int {
    // glibc has this function from 2.34 on. Before that, a program that looks it up by name finds only the agent's.
    let real =
        |folder: c_int, path: *const c_char, arguments: Strings, environment: Strings, flags: c_int| {
            // SAFETY: the caller's arguments.
            unsafe { libc::syscall(libc::SYS_execveat, folder, path, arguments, environment, flags) as c_int }
        };
    // SAFETY: as in `execve`.
    unsafe {
        Launch::new(Program::At(folder, path), environment)
            .exec(|environment| real(folder, path, arguments, environment, flags))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execv(path: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller's arguments.
    unsafe { execve(path, arguments, Environment::current().as_ptr()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn execvp(name: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: the caller's arguments.
    unsafe { execvpe(name, arguments, Environment::current().as_ptr()) }
}

/// Implements `execle` once its arguments are an array. The environment follows their terminating null.
unsafe extern "C" fn execle_array(path: *const c_char, arguments: Strings) -> c_int {
    // SAFETY: that is the form which `execle` requires of its caller.
    unsafe {
        execve(path, arguments, arguments.add(c_strings(arguments).count() + 1).cast::<Strings>().read())
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawn(
    pid: *mut pid_t,
    path: *const c_char,
    actions: *const c_void,
    attributes: *const c_void,
    arguments: Strings,
    environment: Strings,
) -> c_int {
    let real = next!(posix_spawn: fn(*mut pid_t, *const c_char, *const c_void, *const c_void, Strings, Strings) -> c_int);
    // SAFETY: as in `execve`.
    unsafe {
        Launch::new(Program::Path(path), environment).spawn(pid.as_mut(), |pid, environment| {
            real(pid, path, actions, attributes, arguments, environment)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn posix_spawnp(
    pid: *mut pid_t,
    name: *const c_char,
    actions: *const c_void,
    attributes: *const c_void,
    arguments: Strings,
    environment: Strings,
) -> c_int {
    let real = next!(posix_spawnp: fn(*mut pid_t, *const c_char, *const c_void, *const c_void, Strings, Strings) -> c_int);
    // SAFETY: as in `execve`.
    unsafe {
        Launch::new(Program::Name(name), environment).spawn(pid.as_mut(), |pid, environment| {
            real(pid, name, actions, attributes, arguments, environment)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn system(command: *const c_char) -> c_int {
    let real = next!(system: fn(*const c_char) -> c_int);
    // SAFETY: the command is null or a C string.
    unsafe { launch::shell((!command.is_null()).then(|| CStr::from_ptr(command)), |command| real(command)) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn popen(command: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    let real = next!(popen: fn(*const c_char, *const c_char) -> *mut libc::FILE);
    // SAFETY: as in `system`.
    unsafe {
        launch::shell((!command.is_null()).then(|| CStr::from_ptr(command)), |command| real(command, mode))
    }
}
