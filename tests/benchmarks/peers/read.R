# Reads the table that bench.for_r wrote.
read_table <- function(path) {
  values <- readBin(path, "double", file.size(path) / 8)
  matrix(values[-(1:2)], values[1], values[2])
}
