// The same guest, on Firecracker and ublk.
import "../storage/guest.test.ts";
