const HEADERS_BYTES = 120;
const LOAD_ADDRESS = 0x40_0000;

/**
 * An x86-64 program of some 250 bytes that becomes the program at `path`, with the same arguments.
 *
 * The jailer copies the program that it is to run into each jail, and Firecracker would take megabytes of RAM there
 * for every VM. So it is given this to copy, and all VMs run one Firecracker that none of them can write to.
 *
 * It also turns transparent huge pages off for the process. With them, each thread's stack can take 2 MiB, and so does
 * one page that a guest touches in a range which it had given back. KVM maps none anyway while it tracks dirty pages.
 */
export function trampolineTo(path: string): Uint8Array {
  const text = new TextEncoder();
  const target = text.encode(`${path}\0`);
  const complaint = text.encode(`Cannot run ${path} in the jail: it must be statically linked\n`);
  const targetAt = LOAD_ADDRESS + HEADERS_BYTES;
  const complaintAt = targetAt + target.length;
  const codeAt = complaintAt + complaint.length;
  // dprint-ignore
  const code = [
    0xbf, ...u32(41),               // mov edi, PR_SET_THP_DISABLE
    0xbe, ...u32(1),                // mov esi, 1            the other registers start as zero
    ...systemCall(157),             // prctl
    0xbf, ...u32(targetAt),         // mov edi, target
    0x48, 0x8d, 0x74, 0x24, 0x08,   // lea rsi, [rsp + 8]    the arguments
    0x31, 0xd2,                     // xor edx, edx          no environment
    ...systemCall(59),              // execve
    0xbf, ...u32(2),                // mov edi, stderr
    0xbe, ...u32(complaintAt),      // mov esi, complaint
    0xba, ...u32(complaint.length), // mov edx, its length
    ...systemCall(1),               // write
    0xbf, ...u32(127),              // mov edi, 127
    ...systemCall(60),              // exit
  ];
  const fileBytes = codeAt + code.length - LOAD_ADDRESS;
  // dprint-ignore
  const headers = [
    0x7f, ...text.encode("ELF"), 2, 1, 1, 0, ...u64(0), // 64 bits, little-endian
    ...u16(2), ...u16(62), ...u32(1), ...u64(codeAt),   // an executable for x86-64, and its entry point
    ...u64(64), ...u64(0), ...u32(0),                   // where its segments are listed; no sections or flags
    ...[64, 56, 1, 0, 0, 0].flatMap(u16),               // the headers' sizes and counts
    ...u32(1), ...u32(5),                               // one segment, readable and executable, of the whole file
    ...[0, LOAD_ADDRESS, LOAD_ADDRESS, fileBytes, fileBytes, 4096].flatMap(u64),
  ];
  return new Uint8Array([...headers, ...target, ...complaint, ...code]);
}

/** `mov eax, number` and `syscall`. */
function systemCall(number: number): number[] {
  return [0xb8, ...u32(number), 0x0f, 0x05];
}

function u16(value: number): number[] {
  return [value & 0xff, value >>> 8 & 0xff];
}

function u32(value: number): number[] {
  return [...u16(value), ...u16(value >>> 16)];
}

function u64(value: number): number[] {
  return [...u32(value), ...u32(0)];
}
