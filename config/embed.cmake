# allot_embed(LIBRARY FOLDER FUNCTION) defines that function of operator/base/embedded.h for FOLDER.
# The source is written while configuring, so that lint finds it without a build.
function(allot_embed library folder function)
  file(GLOB_RECURSE names CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/${folder} ${folder}/*)
  set(entries "")
  foreach(name ${names})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    file(READ ${folder}/${name} text)
    string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/embedded/${folder}.cc)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "operator/base/embedded.h"

const allot::EmbeddedFiles& allot::@function@() {
  static const EmbeddedFiles files{
@entries@  };
  return files;
}
]])
  target_sources(${library} PRIVATE ${source})
endfunction()
