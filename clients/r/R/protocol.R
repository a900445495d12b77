# What the packaged .proto files define.

protocol <- new.env(parent = emptyenv())

.onLoad <- function(libname, pkgname) {
  folder <- system.file("proto", package = pkgname)
  files <- c("cutscore_api/v1/service.proto", "cutscore_r.proto")
  RProtoBuf::readProtoFiles2(files, protoPath = folder)
  defined <- jsonlite::read_json(file.path(folder, "cutscore_api/v1/options.json"))
  protocol$analyses <- Map(describe_analysis, names(defined), defined)
}

# Its class is that of its results, such as cutscore_oda, so that it can have methods of its own.
describe_analysis <- function(name, defined) {
  request <- message_type(paste0(defined$rpc, "Request"))
  spec <- RProtoBuf::message_type(RProtoBuf::field(request, name = "spec"))
  options <- lapply(defined$options, function(option) {
    if (option$kind != "int") return(option)
    is_wide <- RProtoBuf::type(RProtoBuf::field(spec, name = option$name)) == RProtoBuf::TYPE_INT64
    c(option, largest = if (is_wide) 2^53 - 1 else .Machine$integer.max)
  })
  names(options) <- texts_of(options, "name")
  structure(
    list(name = name, rpc = defined$rpc, spec_type = RProtoBuf::name(spec), options = options),
    class = paste0("cutscore_", name)
  )
}

message_type <- function(name, package = "cutscore_api.v1") {
  key <- paste0(package, ".", name)
  if (is.null(protocol[[key]])) protocol[[key]] <- RProtoBuf::P(key)
  protocol[[key]]
}

new_message <- function(type, fields) {
  built <- RProtoBuf::new(message_type(type))
  for (name in names(fields)) {
    value <- fields[[name]]
    if (isS4(value) || length(value)) built[[name]] <- value # an empty message is still sent
  }
  built
}

read_message <- function(bytes, ...) RProtoBuf::read(message_type(...), bytes)

message_bytes <- function(built) RProtoBuf::serialize(built, NULL)

# RProtoBuf leaves its UTF-8 text unmarked.
as_utf8 <- function(text) {
  Encoding(text) <- "UTF-8"
  text
}

texts_of <- function(records, field) {
  as_utf8(vapply(records, function(record) record[[field]], "", USE.NAMES = FALSE))
}
