package config

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/tidyscale/tidyscale/internal/secret"
)

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// tokenLike matches what no person would choose as a name.
	tokenLike = regexp.MustCompile(`^(whsec_)?[A-Za-z0-9+=]{32,}$`)
)

// pastedSecrets finds secrets that were written where their file or variable
// should be named. Left alone, each would be logged as a name that is missing.
func pastedSecrets(v reflect.Value, path string) (errs []error) {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			errs = append(errs, pastedSecrets(v.Index(i), fmt.Sprintf("%s[%d]", path, i))...)
		}
	case reflect.Struct:
		if secret, ok := reflect.TypeAssert[secret.Ref](v); ok {
			return checkReference(secret, path)
		}
		for field, value := range v.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); field.IsExported() {
				errs = append(errs, pastedSecrets(value, strings.Trim(path+"."+key, "."))...)
			}
		}
	}
	return errs
}

func checkReference(secret secret.Ref, path string) []error {
	switch {
	case secret.Env != "" && (!variableName.MatchString(secret.Env) || tokenLike.MatchString(secret.Env)):
		return []error{fmt.Errorf(`%s.env: must be the name of a variable, without "$", and not the secret itself`, path)}
	case tokenLike.MatchString(secret.File):
		return []error{fmt.Errorf("%s.file: must be the path of a file, and not the secret itself", path)}
	}
	return nil
}
