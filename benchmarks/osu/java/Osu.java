import java.util.Arrays;
import java.util.Locale;
import mpi.MPI;

/**
 * The pingpong and allreduce cases of the Go program in the folder above, on two
 * ranks of MPJ Express, with untouched buffers.
 */
public class Osu {
    /** Each case first runs for this many seconds, so that it is timed as compiled code. */
    static final double WARM_UP = 0.3;

    public static void main(String[] arguments) {
        String[] args = MPI.Init(arguments);
        if (MPI.COMM_WORLD.Size() != 2 || args.length < 2 || !args[0].equals("-time")) {
            throw new IllegalArgumentException("run on 2 ranks, with -time SECONDS CASE...");
        }
        double seconds = Double.parseDouble(args[1]);
        for (String text : Arrays.copyOfRange(args, 2, args.length)) {
            String[] parts = text.split(":", 2);
            int bytes = Integer.parseInt(parts[1]);
            double us = switch (parts[0]) {
                case "pingpong" -> pingpong(bytes, seconds);
                case "allreduce" -> allreduce(bytes / 8, seconds);
                default -> throw new IllegalArgumentException(text + ": the cases are pingpong and allreduce");
            };
            if (MPI.COMM_WORLD.Rank() == 0) {
                System.out.println(String.format(Locale.ROOT, "osu %s %.4f us", text, us));
            }
        }
        MPI.Finalize();
    }

    static double pingpong(int bytes, double seconds) {
        int peer = 1 - MPI.COMM_WORLD.Rank();
        byte[] out = new byte[bytes], in = new byte[bytes];
        Arrays.fill(out, (byte) 1);
        double us = time(seconds, () -> {
            if (peer == 1) {
                MPI.COMM_WORLD.Send(out, 0, bytes, MPI.BYTE, peer, 0);
            }
            MPI.COMM_WORLD.Recv(in, 0, bytes, MPI.BYTE, peer, 0);
            if (peer == 0) {
                MPI.COMM_WORLD.Send(out, 0, bytes, MPI.BYTE, peer, 0);
            }
        });
        check(Arrays.equals(in, out));
        return us / 2;
    }

    static double allreduce(int n, double seconds) {
        double[] out = new double[n], in = new double[n];
        Arrays.fill(out, MPI.COMM_WORLD.Rank() + 1);
        double us = time(seconds, () -> MPI.COMM_WORLD.Allreduce(out, 0, in, 0, n, MPI.DOUBLE, MPI.SUM));
        check(Arrays.stream(in).allMatch(v -> v == 3));
        return us;
    }

    static double time(double seconds, Runnable step) {
        long n = 1;
        double took;
        while ((took = batch(n, step)) < WARM_UP / 2) {
            n *= 2;
        }
        n = (long) (n * seconds / took) + 2;
        return batch(n, step) / n * 1e6;
    }

    static double batch(long n, Runnable step) {
        MPI.COMM_WORLD.Barrier();
        long start = System.nanoTime();
        for (long i = 0; i < n; i++) {
            step.run();
        }
        double[] mine = {(System.nanoTime() - start) / 1e9}, slowest = {0};
        MPI.COMM_WORLD.Allreduce(mine, 0, slowest, 0, 1, MPI.DOUBLE, MPI.MAX);
        return slowest[0];
    }

    static void check(boolean right) {
        if (!right) {
            throw new IllegalStateException("received the wrong data");
        }
    }
}
