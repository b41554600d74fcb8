# allot_embed(LIBRARY FOLDER HEADER FUNCTION) defines FUNCTION, which HEADER declares, to return the text of each
# file in FOLDER by its path there. The source is written while configuring, so that lint finds it without a build.
function(allot_embed library folder header function)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/${folder} ${folder}/*)
  set(entries "")
  foreach(name ${names})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    file(READ ${folder}/${name} text)
    string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/embedded/${folder}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "@header@"

const std::map<std::string_view, std::string_view>& @function@() {
  static const std::map<std::string_view, std::string_view> files{
@entries@  };
  return files;
}
]])
  target_sources(${library} PRIVATE ${source})
endfunction()
